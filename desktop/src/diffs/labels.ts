// What kind of change a file had.

import type { FileChange, NetChange } from '../server/wire'

/** One call's change says less of itself than a net change. */
export type Change = FileChange & Partial<NetChange>

type WithoutLines = 'binary' | 'oversized' | 'contentMissing' | 'notText'

export type Label = 'created' | 'deleted' | 'renamed' | 'uncertain' | WithoutLines

/** Why the server could not compare the file, if it could not. */
export function withoutLines(change: Change): WithoutLines | undefined {
  const known = (['binary', 'oversized', 'contentMissing'] as const).find((flag) => change[flag])
  // The patch of any text has at least its heading.
  const isUncompared = change.binary === undefined && !change.patchContent && !change.linesAdded && !change.linesDeleted
  return known ?? (isUncompared ? 'notText' : undefined)
}

const KINDS = { CREATED: 'created', DELETED: 'deleted', MODIFIED: undefined } as const

export function labelsOf(change: Change): Label[] {
  const labels: (Label | undefined)[] = [change.renamedFrom ? 'renamed' : KINDS[change.type], withoutLines(change)]
  if (change.uncertain) labels.push('uncertain')
  return labels.filter((label) => label !== undefined)
}
