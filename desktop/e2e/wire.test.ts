// The committed wire types are the ones that the binary describes. `npm run wire` writes them again.

import { execFileSync } from 'node:child_process'
import openapiTS, { astToString, COMMENT_HEADER } from 'openapi-typescript'
import { expect, test } from 'vitest'
import { BINARY } from './rig/server'

test('the generated wire types are current', async () => {
  const description = JSON.parse(String(execFileSync(BINARY, ['openapi'])))
  // The schemas alone, so that a new route changes nothing here.
  const types = await openapiTS({ ...description, paths: {} }, { defaultNonNullable: false })
  await expect(COMMENT_HEADER + astToString(types)).toMatchFileSnapshot('../src/server/openapi.ts')
})
