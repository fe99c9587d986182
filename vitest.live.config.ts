import { defineConfig } from 'vitest/config';
import base from './vitest.config.ts';

// Needs a real model at VOLLEY_LIVE_URL: see docs/local-models.md.
export default defineConfig({
  resolve: base.resolve,
  test: {
    include: ['test/live/*.test.ts'],
    reporters: 'verbose',
    // A local server answers one request at a time, and on a CPU it takes minutes.
    fileParallelism: false,
    testTimeout: 20 * 60_000,
  },
});
