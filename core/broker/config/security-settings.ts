import { list, type Setting } from './setting.ts';

/** Who may connect, and how. Fixed while the broker runs. */
export const SECURITY_SETTINGS = {
  'listener.security.protocol.map': list(null),
} satisfies Record<string, Setting>;
