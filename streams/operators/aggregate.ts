import { pack } from '../stores/coding.ts';
import { type Grouped, NO_WINDOW } from './groups.ts';
import { missingGroupKey, type Receiver } from './receiver.ts';

export function aggregateOperator({ options, record, groups }: Grouped): Receiver {
  return (key, value) => {
    if (value === null) return;
    if (key === null) throw missingGroupKey();
    const group = groups.open(NO_WINDOW, pack(options.key, key));
    group.state = options.add(group.state, value, key, record, group.entries);
    group.rowKey = key;
    groups.changed(group, value);
  };
}
