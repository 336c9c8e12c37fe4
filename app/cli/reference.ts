import { describePlugins, pipelineSchema, referencePage } from '../pipeline/reference.ts';
import { write } from './output.ts';

export async function reference(code: readonly string[], flags: { readonly jsonSchema?: boolean }): Promise<void> {
  const plugins = await describePlugins(code, process.cwd());
  await write(flags.jsonSchema ? `${JSON.stringify(pipelineSchema(plugins), null, 2)}\n` : referencePage(plugins));
}
