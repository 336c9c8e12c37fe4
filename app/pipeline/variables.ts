export type Environment = Readonly<Record<string, string | undefined>>;

const REFERENCE = /\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
/** Any other `${`, such as the forms of shells or one inside a default. Valid forms are matched only to be passed over. */
const FOREIGN_REFERENCE = /\$\$\{|\$\{[A-Za-z_]\w*(?::-(?:(?!\$\{)[^}])*)?\}|(\$\{)/g;

/** Such a one would stay in the value as text, and so become a folder's name or a password. */
export function hasForeignReference(text: string): boolean {
  return [...text.matchAll(FOREIGN_REFERENCE)].some(([, foreign]) => foreign !== undefined);
}

/**
 * Fills in `${NAME}` and `${NAME:-default}`; `$${` stands for `${`. It runs once, on a value that YAML has already
 * parsed, so whatever a variable holds stays text.
 */
export function substitute(text: string, environment: Environment, onUnset: (name: string) => void): string {
  return text.replace(REFERENCE, (reference: string, name: string | undefined, fallback: string | undefined) => {
    if (name === undefined) return '${';
    const value = Object.hasOwn(environment, name) ? environment[name] : undefined;
    if (fallback !== undefined) return value || fallback;
    if (value === undefined) onUnset(name);
    return value ?? reference;
  });
}
