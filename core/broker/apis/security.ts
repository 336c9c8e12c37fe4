// The answers of a Kafka broker that has no authorizer.
import { ErrorCode } from '../../protocol/error-codes.ts';
import { CreateAcls, DeleteAcls, DescribeAcls } from '../../protocol/messages/acls.ts';
import type { Refusal } from '../refusal.ts';
import { type Handler, handler } from './handler.ts';

const DISABLED: Refusal = { errorCode: ErrorCode.SecurityDisabled, errorMessage: 'This broker has no authorizer.' };

export const describeAcls: Handler = handler(DescribeAcls, () => DISABLED);
export const createAcls: Handler = handler(CreateAcls, ({ acls }) => ({ results: acls.map(() => DISABLED) }));
export const deleteAcls: Handler = handler(DeleteAcls, ({ filters }) => ({ results: filters.map(() => DISABLED) }));
