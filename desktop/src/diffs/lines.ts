// Numbers the lines of a unified diff.

import { parsePatch } from 'diff'

export interface DiffLine {
  kind: 'hunk' | 'same' | 'added' | 'deleted'
  text: string
  before?: number
  after?: number
}

export function linesOf(patch: string): DiffLine[] {
  const lines: DiffLine[] = []
  for (const hunk of hunksOf(patch)) {
    let [before, after] = [hunk.oldStart, hunk.newStart]
    // The numbers beside the lines say all that a hunk's header does.
    if (before > 1 || lines.length > 0) lines.push({ kind: 'hunk', text: '⋯' })
    for (const line of hunk.lines) {
      const text = line.slice(1)
      if (line.startsWith('+')) lines.push({ kind: 'added', text, after: after++ })
      else if (line.startsWith('-')) lines.push({ kind: 'deleted', text, before: before++ })
      else if (line.startsWith('\\')) lines.push({ kind: 'hunk', text: line })
      else lines.push({ kind: 'same', text, before: before++, after: after++ })
    }
  }
  return lines.length > 0 ? lines : unnumbered(patch)
}

function hunksOf(patch: string): ReturnType<typeof parsePatch>[number]['hunks'] {
  try {
    return parsePatch(patch).flatMap((file) => file.hunks)
  } catch {
    return []
  }
}

/** A patch that was cut for its size no longer parses, but can still be read. */
function unnumbered(patch: string): DiffLine[] {
  const lines = patch.trimEnd() ? patch.trimEnd().split('\n') : []
  return lines.map((line) => {
    if (/^(?:@@|--- |\+\+\+ )|^[^ +-]/.test(line)) return { kind: 'hunk', text: line }
    return { kind: line.startsWith('+') ? 'added' : line.startsWith('-') ? 'deleted' : 'same', text: line.slice(1) }
  })
}
