// Runs the browser tests, or with `--mode` the benchmark or the screenshot, one file at a time.

import { defineConfig } from 'vitest/config'

export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === 'test' ? 'e2e/*.test.ts' : `e2e/${mode}.ts`],
    // One worker keeps one browser for all files.
    maxWorkers: 1,
    isolate: false,
    testTimeout: mode === 'test' ? 180_000 : 600_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000 } },
  },
}))
