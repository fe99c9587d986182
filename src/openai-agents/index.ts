export { type ScheduleOptions, scheduleTools } from './schedule-tools.ts';
