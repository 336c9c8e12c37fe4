// Writes its arguments to the job's input, or with none prints the job's first output.
import { openLog } from 'millrace';

const log = await openLog({ data: '.millrace/shout' });
const lines = process.argv.slice(2);
// These codecs are native code or WebAssembly, which an install can lack.
for (const compression of ['snappy', 'lz4', 'zstd'] as const) {
  await log.producer({ compression }).sendBatch(lines.map((value) => ({ topic: 'lines', value })));
}
if (lines.length === 0) {
  const loud: string[] = [];
  for await (const { value } of log.consumer({ topics: ['loud'] })) if (loud.push(String(value)) === 3) break;
  console.log(loud.join());
}
await log.close();
