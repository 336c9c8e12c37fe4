// `configs` for SCRAM users. No message shows what was given, since that holds passwords.
import type { Router } from '../../../core/client/cluster/router.ts';
import { check } from '../../../core/client/errors.ts';
import { systemRandom } from '../../../core/platform/random.ts';
import { ErrorCode } from '../../../core/protocol/error-codes.ts';
import { AlterUserScramCredentials, DescribeUserScramCredentials } from '../../../core/protocol/messages/sasl.ts';
import {
  MAX_ITERATIONS,
  MIN_ITERATIONS,
  SCRAM,
  SCRAM_MECHANISMS,
  type ScramMechanism,
  saltOf,
  saltPassword,
  scramMechanismOf,
} from '../../../core/protocol/security/scram.ts';
import type { RequestOf } from '../../../core/protocol/wire/api.ts';
import { writeLines } from '../output.ts';
import { readProperties } from '../properties.ts';
import type { ConfigsFlags } from './configs.ts';
import { withRouter } from './requests.ts';
import { atMostOne, exactlyOne, itemsIn, wrongCall } from './usage.ts';

type Upsertion = RequestOf<typeof AlterUserScramCredentials>['upsertions'][number];

const FORM = "Write it like 'SCRAM-SHA-256=[iterations=8192,password=PASSWORD]'.";

function mechanismNamed(name: string): ScramMechanism {
  const mechanism = SCRAM_MECHANISMS.find((each) => each === name.trim());
  if (mechanism) return mechanism;
  throw wrongCall(`A user has only the settings ${SCRAM_MECHANISMS.join(' and ')}. There are no quotas.`, FORM);
}

async function upsertionOf(name: string, setting: string): Promise<Upsertion> {
  const [, key = '', value = ''] = /^([^=]*)=(.*)$/s.exec(setting) ?? [];
  const mechanism = mechanismNamed(key);
  const [, count, password] = /^(?:iterations=(\d+),)?password=(.+)$/s.exec(value.replace(/^\[(.*)\]$/s, '$1')) ?? [];
  // What follows a password would otherwise become a part of it.
  if (!password || password.includes(',iterations=')) throw wrongCall(`The setting ${mechanism} cannot be read.`, FORM);
  const iterations = Number(count ?? MIN_ITERATIONS);
  if (iterations < MIN_ITERATIONS || iterations > MAX_ITERATIONS) {
    throw wrongCall(`iterations must be from ${MIN_ITERATIONS} to ${MAX_ITERATIONS}.`);
  }
  const salt = saltOf(systemRandom.bytes(32));
  const saltedPassword = await saltPassword(mechanism, password, { salt, iterations });
  return { name, mechanism: SCRAM[mechanism].code, iterations, salt, saltedPassword };
}

async function alter(flags: ConfigsFlags, name: string): Promise<void> {
  atMostOne(flags, ['addConfig', 'addConfigFile']);
  const { addConfig = [], addConfigFile, deleteConfig = [] } = flags;
  const settings =
    addConfigFile === undefined
      ? addConfig.flatMap((text) => text.split(/(?<=\]),(?=\s*[\w-]+=)|,(?=\s*SCRAM-SHA-\d+=)/))
      : Object.entries(await readProperties(addConfigFile)).map((pair) => pair.join('='));
  const upsertions = await Promise.all(settings.map((setting) => upsertionOf(name, setting)));
  const deletions = deleteConfig.flatMap(itemsIn).map((key) => ({ name, mechanism: SCRAM[mechanismNamed(key)].code }));
  if (upsertions.length + deletions.length === 0) {
    throw wrongCall('--alter has nothing to change.', 'Add --add-config, --add-config-file or --delete-config.');
  }
  await withRouter(flags, (router) =>
    router.retry(async () => {
      const response = await router.anyBroker().send(AlterUserScramCredentials, { deletions, upsertions });
      for (const outcome of response.users) check(outcome, `Changing the user ${name}`);
    }),
  );
  await writeLines([`Completed updating config for user ${name}.`]);
}

async function describe(router: Router, name: string | undefined): Promise<void> {
  const request = { users: name === undefined ? null : [{ name }] };
  const response = await router.retry(async () =>
    check(await router.anyBroker().send(DescribeUserScramCredentials, request), 'Describing users'),
  );
  const found = response.users.filter(({ errorCode }) => errorCode !== ErrorCode.ResourceNotFound);
  const lines = found.map((user) => {
    const credentials = check(user, `Describing the user ${user.name}`).credentials.map(
      ({ mechanism, iterations }) => `${scramMechanismOf(mechanism)}=iterations=${iterations}`,
    );
    return `SCRAM credential configs for user-principal '${user.name}' are ${credentials.join(', ')}`;
  });
  await writeLines(lines.sort());
}

export async function users(flags: ConfigsFlags, action: 'describe' | 'alter'): Promise<void> {
  exactlyOne(flags, ['entityType', 'user', 'topic', 'broker', 'brokerDefaults']);
  atMostOne(flags, ['entityName', 'user']);
  if (flags.entityDefault) throw wrongCall('Users have no --entity-default.', 'Name one with --entity-name.');
  const name = flags.entityName ?? flags.user;
  if (action === 'describe') return withRouter(flags, (router) => describe(router, name));
  if (name === undefined) throw wrongCall('--alter needs --entity-name.');
  return alter(flags, name);
}
