export { Fleet, type FleetResumeOptions, type RemoteOptions } from './fleet.ts';
export type { FleetOptions } from './hub.ts';
export {
  FleetError,
  type FleetErrorCode,
  type FleetProgress,
  type FleetResult,
} from './run-job.ts';
export type { FleetRunOptions } from './send-run.ts';
export type { FleetWorker, ServeOptions } from './serve.ts';
