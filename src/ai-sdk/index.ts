export { scheduleTools } from './schedule-tools.ts';
export type { ScheduleOptions } from './schedule-types.ts';
