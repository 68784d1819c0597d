// How a patch's lines are numbered.

import { expect, test } from 'vitest'
import { linesOf } from './lines'

test.each([
  [
    'both sides are numbered from the hunk’s header',
    '--- a\n+++ a\n@@ -4,2 +4,2 @@\n keep\n-old\n+new\n',
    ['same 4 4 keep', 'deleted 5 - old', 'added - 5 new'],
  ],
  ['a new file starts at line one', '@@ -0,0 +1 @@\n+first\n', ['added - 1 first']],
  [
    'a patch that was cut is shown without numbers',
    '@@ -1,900 +1,900 @@\n-old\n+new\n',
    ['deleted - - old', 'added - - new'],
  ],
  ['an empty patch has no lines', '', []],
])('%s', (_, patch, expected) => {
  const lines = linesOf(patch).filter(({ kind }) => kind !== 'hunk')
  expect(lines.map(({ kind, before, after, text }) => `${kind} ${before ?? '-'} ${after ?? '-'} ${text}`)).toEqual(
    expected,
  )
})
