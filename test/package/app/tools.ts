import { tool } from 'volley';
import { inThread } from 'volley/node';

const work = new URL('./work.ts', import.meta.url);

export default [tool({ name: 'square', execute: inThread(work, 'square') })];
