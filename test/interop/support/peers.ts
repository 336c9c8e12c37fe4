// Fetches and builds the outside programs into .cache/, again only when their sources change.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type CommandLine, Program } from './program.ts';

const CACHE = fileURLToPath(new URL('../../../.cache', import.meta.url));
const SOURCES = fileURLToPath(new URL('../peers', import.meta.url));
const COPY_DEPENDENCIES = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies';

export const KAFKA_LIBRARIES = join(CACHE, 'kafka', 'libs');
export const FRANZ_GO_PEER: CommandLine = [join(CACHE, 'franz-go', 'peer')];
export const PYTHON_PEER: CommandLine = [join(CACHE, 'python', 'bin', 'python'), join(SOURCES, 'python', 'peer.py')];
export const KAFKAJS_PEER: CommandLine = [process.execPath, '--import=tsx', join(SOURCES, 'node', 'peer.ts')];

const CLASS_PATH = [join(KAFKA_LIBRARIES, '*'), join(CACHE, 'java-peers')].join(delimiter);
/** Favours a short start and little memory over peak speed. */
const SMALL_MACHINE = ['-Xmx384m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];

export function java(mainClass: string, args: readonly string[], options = SMALL_MACHINE): CommandLine {
  const logging = [
    '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
    '-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info',
  ];
  return ['java', ...options, ...logging, '-cp', CLASS_PATH, mainClass, ...args];
}

function requireProgram(program: string, debianPackage: string): void {
  if (!spawnSync(program, ['-h']).error) return;
  throw new Error(`${program} was not found. Install it, for example with: sudo apt-get install ${debianPackage}`);
}

function sourcesIn(language: string, ending = ''): string[] {
  const names = readdirSync(join(SOURCES, language)).filter((name) => name.endsWith(ending));
  return names.sort().map((name) => join(SOURCES, language, name));
}

/** Gives the folder that it was built in. */
export async function build(
  name: string,
  sources: string[],
  commands: (folder: string) => CommandLine[],
): Promise<string> {
  const folder = join(CACHE, name);
  const stamp = join(folder, 'sources.sha256');
  const digest = sources.reduce((hash, file) => hash.update(readFileSync(file)), createHash('sha256')).digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return folder;
  console.error(`Setting up .cache/${name}`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const command of commands(folder)) await new Program(command).finish();
  writeFileSync(stamp, digest);
  return folder;
}

/** Gives the folder that holds the jars of the pom's dependencies. */
export async function installFromMaven(name: string, pom: string): Promise<string> {
  requireProgram('java', 'default-jdk-headless');
  requireProgram('mvn', 'maven');
  const libraries = join(CACHE, name, 'libs');
  await build(name, [pom], () => [
    ['mvn', '-B', '-q', '-f', pom, COPY_DEPENDENCIES, '-DincludeScope=runtime', `-DoutputDirectory=${libraries}`],
  ]);
  return libraries;
}

export async function installKafka(): Promise<void> {
  await installFromMaven('kafka', join(SOURCES, 'java', 'pom.xml'));
}

export async function installFranzGo(): Promise<void> {
  requireProgram('go', 'golang-go');
  await build('franz-go', sourcesIn('go'), () => [
    ['go', '-C', join(SOURCES, 'go'), 'build', '-buildvcs=false', '-o', FRANZ_GO_PEER[0], '.'],
  ]);
}

export async function installPeers(): Promise<void> {
  requireProgram('kcat', 'kcat');
  requireProgram('javac', 'default-jdk-headless');
  requireProgram('python3', 'python3-venv');
  requireProgram('unzip', 'unzip');
  await installKafka();
  await build('java-peers', sourcesIn('java'), (folder) => [
    ['javac', '-proc:none', '-cp', CLASS_PATH, '-d', folder, ...sourcesIn('java', '.java')],
  ]);
  const requirements = join(SOURCES, 'python', 'requirements.txt');
  await build('python', [requirements], (folder) => [
    ['python3', '-m', 'venv', folder],
    [PYTHON_PEER[0], '-m', 'pip', 'install', '--quiet', '--requirement', requirements],
  ]);
  await installFranzGo();
}

/** A Python of its own, for a peer with further packages. Gives the interpreter's path. */
export async function installPythonPeer(name: string, requirements: string): Promise<string> {
  const python = join(CACHE, name, 'bin', 'python');
  await build(name, [requirements], (folder) => [
    ['python3', '-m', 'venv', folder],
    [python, '-m', 'pip', 'install', '--quiet', '--requirement', requirements],
  ]);
  return python;
}
