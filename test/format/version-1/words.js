import { defineJob, formats } from 'millrace/streams';

export default defineJob('words', (job) => {
  job
    .stream('lines', { value: formats.string })
    .flatMapValues((line) => line.split(' '))
    .groupBy((word) => word)
    .count({ name: 'counts' })
    .toStream()
    .mapValues((count, word) => word + '=' + count)
    .to('word-counts', { value: formats.string });
});
