import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { HANDLERS } from '../../../core/broker/apis/handlers.ts';
import { BrokerConfig, type Properties } from '../../../core/broker/config/broker-config.ts';
import { BROKER_SETTINGS } from '../../../core/broker/config/broker-settings.ts';
import { endpointsOf } from '../../../core/broker/network/endpoints.ts';
import { silentLogger } from '../../../core/common/logger.ts';
import { ErrorCode } from '../../../core/protocol/error-codes.ts';
import {
  AlterConfigs,
  ConfigOperation,
  ConfigSourceCode,
  DescribeConfigs,
  IncrementalAlterConfigs,
  ResourceType,
} from '../../../core/protocol/messages/configs.ts';
import { Fixture } from './fixture.ts';

const ORDERS = { resourceType: ResourceType.topic as number, resourceName: 'orders' };
const BROKER = { resourceType: ResourceType.broker, resourceName: '1' };
const CLUSTER = { resourceType: ResourceType.broker, resourceName: '' };

async function setting(fixture: Fixture, name: string): Promise<[string | null, number]> {
  const { resources } = await fixture.send(DescribeConfigs, { resources: [ORDERS], includeSynonyms: true });
  const { value, source } = resources[0]!.configs.find((each) => each.name === name)!;
  return [value, source];
}

async function change(
  fixture: Fixture,
  [operation, name, value]: [keyof typeof ConfigOperation, string, string?],
  resource = ORDERS,
): Promise<number> {
  const resources = [{ ...resource, configs: [{ name, operation: ConfigOperation[operation], value: value ?? null }] }];
  return (await fixture.send(IncrementalAlterConfigs, { resources })).resources[0]!.errorCode;
}

describe('server.properties', () => {
  test("gives topics Kafka's defaults, in any of its units", async () => {
    expect(await setting(await Fixture.start(), 'retention.ms')).toEqual(['604800000', ConfigSourceCode.default]);
    const cases: [Properties, string][] = [
      [{ 'log.retention.hours': 1 }, '3600000'],
      [{ 'log.retention.hours': -1 }, '-1'],
      [{ 'log.retention.hours': 1, 'log.retention.minutes': 1 }, '60000'],
      [{ 'log.retention.minutes': 1, 'log.retention.ms': '9223372036854775807' }, '9223372036854775807'],
    ];
    for (const [properties, value] of cases) {
      expect(await setting(await Fixture.start({}, properties), 'retention.ms')).toEqual([
        value,
        ConfigSourceCode.static,
      ]);
    }
  });

  test('gets a warning for each key that has no effect, and an error for a bad value', async () => {
    const { warnings } = await Fixture.start({}, { 'num.partitons': 2, 'num.io.threads': 8, 'num.partitions': 2 });
    expect(warnings).toEqual([
      expect.stringMatching(/num\.partitons.*num\.partitions/),
      expect.stringMatching(/io\.threads/),
    ]);
    await expect(new Fixture({ 'num.partitions': 'many' }).open()).rejects.toMatchObject({ code: 'INVALID_CONFIG' });
  });

  test('gets a warning for security settings that apply to nothing', async () => {
    const { warnings } = await Fixture.start(
      {},
      {
        'listener.name.plaintext.ssl.client.auth': 'none',
        'listener.name.extrenal.ssl.client.auth': 'required',
        'super.users': 'User:CN=a,O=b; admin;User:c,User:d',
      },
    );
    expect(warnings).toEqual(['EXTRENAL', '"admin"', '"User:c,User:d"'].map((text) => expect.stringContaining(text)));
  });

  test("names listeners, of which the controller's are left out", () => {
    const endpoints = (properties: Properties) => endpointsOf(new BrokerConfig(properties, silentLogger));
    const named = {
      listeners: 'inside://[::1]:1, CONTROLLER://:2',
      'advertised.listeners': 'INSIDE://localhost:3',
      'controller.listener.names': 'CONTROLLER',
      'listener.security.protocol.map': 'INSIDE:PLAINTEXT',
    };
    expect(endpoints(named)).toMatchObject([{ host: '::1', port: 1, advertised: { host: 'localhost', port: 3 } }]);
    expect(endpoints({})).toMatchObject([{ host: '127.0.0.1', port: 9092 }]);
    for (const listeners of ['OUTSIDE://:1', 'localhost:1', 'PLAINTEXT://:70000', '']) {
      expect(() => endpoints({ listeners })).toThrow(expect.objectContaining({ code: 'INVALID_CONFIG' }));
    }
  });
});

describe('at run time', () => {
  test('each layer overrides those below it, at once and after a restart', async () => {
    const fixture = await Fixture.start({}, { 'message.max.bytes': 1000 });
    await change(fixture, ['set', 'message.max.bytes', '10'], CLUSTER);
    expect((await fixture.produce(['a'])).errorCode).toBe(ErrorCode.MessageTooLarge);
    await change(fixture, ['set', 'message.max.bytes', '20'], BROKER);
    await change(fixture, ['set', 'max.message.bytes', '300']);
    expect((await fixture.produce(['a'])).errorCode).toBe(0);
    await fixture.losePower();
    expect(await setting(fixture, 'max.message.bytes')).toEqual(['300', ConfigSourceCode.topic]);
    await change(fixture, ['delete', 'max.message.bytes']);
    expect(await setting(fixture, 'max.message.bytes')).toEqual(['20', ConfigSourceCode.broker]);
    await change(fixture, ['delete', 'message.max.bytes'], BROKER);
    expect(await setting(fixture, 'max.message.bytes')).toEqual(['10', ConfigSourceCode.cluster]);
  });

  test('a list is appended to and subtracted from, and AlterConfigs replaces the whole set', async () => {
    const fixture = await Fixture.start();
    await change(fixture, ['append', 'cleanup.policy', 'compact']);
    expect((await setting(fixture, 'cleanup.policy'))[0]).toBe('delete,compact');
    await change(fixture, ['subtract', 'cleanup.policy', 'delete']);
    const resources = [{ ...ORDERS, configs: [{ name: 'retention.ms', value: '5' }] }];
    await fixture.send(AlterConfigs, { resources, validateOnly: true });
    expect((await setting(fixture, 'cleanup.policy'))[0]).toBe('compact');
    await fixture.send(AlterConfigs, { resources });
    expect(await setting(fixture, 'cleanup.policy')).toEqual(['delete', ConfigSourceCode.default]);
  });

  test('what is fixed, no list, too long or needed by the broker is refused', async () => {
    const fixture = await Fixture.start();
    const replicas = (first: number): string => Array.from({ length: 3000 }, (_, index) => `${first + index}:1`).join();
    expect(await change(fixture, ['append', 'leader.replication.throttled.replicas', replicas(1000)])).toBe(0);
    const codes = [
      await change(fixture, ['append', 'leader.replication.throttled.replicas', replicas(5000)]),
      await change(fixture, ['set', 'listeners', 'PLAINTEXT://127.0.0.1:1'], BROKER),
      await change(fixture, ['append', 'retention.ms', '1']),
      await change(fixture, ['delete', 'cleanup.policy'], { ...ORDERS, resourceName: '__consumer_offsets' }),
    ];
    expect(new Set(codes)).toEqual(new Set([ErrorCode.InvalidConfig]));
  });
});

test('the manual names every property, and every request with its versions', () => {
  const pages = ['broker', 'cluster', 'security'].map((name) => new URL(`../../../docs/${name}.md`, import.meta.url));
  const manual = pages
    .filter(existsSync)
    .map((page) => readFileSync(page, 'utf8'))
    .join(' ')
    .replace(/\s+/g, ' ');
  const requests = Array.from(HANDLERS.values(), ({ api: { name, minVersion, maxVersion } }) =>
    minVersion === maxVersion ? `${name} ${minVersion}` : `${name} ${minVersion}-${maxVersion}`,
  );
  const properties = Array.from(BROKER_SETTINGS.keys(), (name) => `\`${name}\``);
  expect([...properties, ...requests].filter((text) => !manual.includes(text))).toEqual([]);
});
