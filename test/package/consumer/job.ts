import { defineJob, formats } from 'millrace/streams';

export default defineJob('shout', (job) => {
  job
    .stream('lines', { value: formats.string })
    .mapValues((line: string): string => line.toUpperCase())
    .to('loud', { value: formats.string });
});
