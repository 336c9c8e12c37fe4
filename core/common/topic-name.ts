/** What Kafka takes as a topic's name. It becomes a folder's, so it cannot be `.` or `..`. */
export const TOPIC_NAME: RegExp = /^(?!\.\.?$)[\w.-]{1,249}$/;
