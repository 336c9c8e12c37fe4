export const MAX_PARTITIONS = 10_000;
export const MAX_TASKS = 64;
export const MAX_THREADS = 64;
export const MAX_STANDBY_REPLICAS = 8;

export const TOPIC_PREFIX: { readonly pattern: RegExp; readonly rule: string } = {
  pattern: /^[\w-][\w.-]{0,79}$/,
  rule: 'a prefix takes up to 80 letters, digits, "_", "-" and, after the first, "."',
};
