import { type FileLocation, UsageError } from '../../core/common/errors.ts';
import type { Relation } from '../../core/schema/types.ts';
import type { ErrorPolicy } from '../../core/steps/step.ts';
import type { SqlFunction } from '../../sql/functions/declaration.ts';
import type { DeclaredTopic, PlannedStep } from './pipeline.ts';
import type { Recipe } from './recipe.ts';

/** What the operator lets a connector that is made over HTTP use. */
export interface Limits {
  readonly folders: readonly string[];
  /** Files and packages, spelt as in `type`. */
  readonly code: readonly string[];
  readonly variables: readonly string[];
}

/** A pipeline while its parts are read in turn: sources, then SQL, then sinks. */
export class Draft {
  /** What relative paths start from. */
  readonly directory: string;
  readonly onError: ErrorPolicy;
  readonly mistakes: UsageError[];
  readonly steps: PlannedStep[] = [];
  readonly declaredTopics: DeclaredTopic[] = [];
  /** By source, which may offer several. */
  readonly offered: Map<string, readonly Relation[]> = new Map();
  relations: readonly Relation[] = [];
  functions: readonly SqlFunction[] = [];
  /** Names whose definition has a mistake. Using one is no further mistake. */
  broken: readonly string[] = [];
  /** Sources that could not name their tables offline. */
  readonly unreadSources: string[] = [];
  /** A pipeline file has none: whoever wrote it may do all that the process can. */
  limits: Limits | undefined;
  topicPrefix: string = '';
  /** With its prefix. */
  pipeline: string | undefined;
  readonly recipe: Recipe;

  constructor(directory: string, onError: ErrorPolicy, mistakes: UsageError[]) {
    this.directory = directory;
    this.onError = onError;
    this.mistakes = mistakes;
    this.recipe = { directory, relations: [], scripts: [], functionFiles: [], jobFiles: [] };
  }

  /** Whether the name may be that of a table which only its database knows. */
  mayBeUnread(name: string): boolean {
    return this.unreadSources.some((source) => `${name}_`.toLowerCase().startsWith(`${source}_`.toLowerCase()));
  }

  hasStep(name: string): boolean {
    return this.steps.some((step) => step.name.toLowerCase() === name.toLowerCase());
  }

  /** Names become folders and topics, which some file systems tell apart only by more than case. */
  add(step: PlannedStep): void {
    if (!this.hasStep(step.name)) this.steps.push(step);
    else this.report('DUPLICATE_NAME', step.at, `Another step is named "${step.name}".`, 'Rename one of the two.');
  }

  report(code: string, at: FileLocation | undefined, message: string, hint?: string): void {
    this.mistakes.push(new UsageError(code, { message, hint, at }));
  }
}
