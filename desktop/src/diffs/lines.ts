// Numbers the lines of a unified diff, and says what is missing from it.

import { withoutLines, type Change } from './labels'

export type Line =
  | { kind: 'hunk' | 'same' | 'added' | 'deleted'; text: string; before?: number; after?: number }
  | { kind: 'remark'; remark: 'none' | 'sameLines' | 'cut' | 'noNewline' }

/** A patch is cut for its size, so it is read line by line: a whole-patch parser refuses a hunk that ends early. */
export function linesOf(change: Change): Line[] {
  if (withoutLines(change)) return [{ kind: 'remark', remark: 'none' }]
  const lines: Line[] = []
  let [before, after, inHunk] = [0, 0, false]
  for (const line of change.patchContent.split('\n')) {
    const header = /^@@ -(\d+)\S* \+(\d+)/.exec(line)
    const text = line.slice(1).replace(/\r$/, '')
    if (header) {
      ;[before, after, inHunk] = [Number(header[1]), Number(header[2]), true]
      // The numbers beside the lines say all that a hunk's header does.
      if (before > 1 || lines.length > 0) lines.push({ kind: 'hunk', text: '⋯' })
    } else if (!inHunk) continue
    else if (line.startsWith('+')) lines.push({ kind: 'added', text, after: after++ })
    else if (line.startsWith('-')) lines.push({ kind: 'deleted', text, before: before++ })
    else if (line.startsWith(' ')) lines.push({ kind: 'same', text, before: before++, after: after++ })
    else if (line.startsWith('\\ No newline')) lines.push({ kind: 'remark', remark: 'noNewline' })
  }
  const shown = lines.filter(({ kind }) => kind === 'added' || kind === 'deleted').length
  if (shown < change.linesAdded + change.linesDeleted) lines.push({ kind: 'remark', remark: 'cut' })
  return lines.length > 0 ? lines : [{ kind: 'remark', remark: 'sameLines' }]
}

export const isCut = (change: Change): boolean =>
  linesOf(change).some((line) => line.kind === 'remark' && line.remark === 'cut')
