export type { Advice } from './advice/advise.ts';
export { openTelemetry, type Telemetry, type TelemetryOptions } from './otel/open-telemetry.ts';
export { Trace, type TraceOptions } from './trace.ts';
