// How a change's lines are numbered, and how it is labelled.

import { expect, test } from 'vitest'
import { labelsOf, type Change } from './labels'
import { linesOf } from './lines'

const change = (fields: Partial<Change>): Change => ({
  path: 'a',
  type: 'MODIFIED',
  linesAdded: 0,
  linesDeleted: 0,
  patchContent: '',
  ...fields,
})

test.each<[string, Partial<Change>, string[]]>([
  [
    'both sides are numbered from the hunk’s header',
    { patchContent: '--- a\n+++ a\n@@ -4,2 +4,2 @@\n keep\n--- old\r\n+new\n' },
    ['same 4 4 keep', 'deleted 5 - -- old', 'added - 5 new'],
  ],
  ['a new file starts at line one', { patchContent: '@@ -0,0 +1 @@\n+first\n' }, ['added - 1 first']],
  [
    'a patch that was cut says so',
    { patchContent: '@@ -1,900 +1,900 @@\n-old\n', linesDeleted: 900 },
    ['deleted 1 - old', 'cut'],
  ],
  ['so does one that was left out', { linesAdded: 3 }, ['cut']],
  ['a change of mode leaves the lines the same', { patchContent: '--- a\n+++ a\n' }, ['sameLines']],
  ['a binary file has no lines', { binary: true }, ['none']],
])('%s', (_, fields, expected) => {
  const lines = linesOf(change(fields)).filter(({ kind }) => kind !== 'hunk')
  const shown = lines.map((line) =>
    line.kind === 'remark' ? line.remark : `${line.kind} ${line.before ?? '-'} ${line.after ?? '-'} ${line.text}`,
  )
  expect(shown).toEqual(expected)
})

test.each<[Partial<Change>, string[]]>([
  [{ type: 'DELETED', linesDeleted: 2 }, ['deleted']],
  [{ type: 'CREATED', binary: true }, ['created', 'binary']],
  [{ type: 'CREATED', renamedFrom: 'b', binary: false }, ['renamed']],
  [{ oversized: true, uncertain: true }, ['oversized', 'uncertain']],
  [{}, ['notText']],
])('%j is labelled %j', (fields, expected) => {
  expect(labelsOf(change(fields))).toEqual(expected)
})
