// The lines that each of a tree's children has added and deleted, net, as its review shows them.

import { useThrottleFn } from '@vueuse/core'
import { onScopeDispose, shallowReactive, watch } from 'vue'
import { pagesOf } from '../review/changes'
import type { Subagent } from '../server/wire'
import { progressOf, type Tree } from './tree'

const RELOAD_MS = 1500

export interface Counts {
  added: number
  deleted: number
}

async function fetchCounts(parentId: number, child: Subagent): Promise<Counts> {
  let counts = { added: 0, deleted: 0 }
  for await (const { files, notRecorded } of pagesOf(parentId, { childSessionId: child.id })) {
    // Of what release 0.1.0 or an import stored, only each call's own counts are known.
    if (notRecorded) return { added: child.linesAdded, deleted: child.linesDeleted }
    const sum = (count: 'linesAdded' | 'linesDeleted'): number => files.reduce((total, file) => total + file[count], 0)
    counts = { added: sum('linesAdded'), deleted: sum('linesDeleted') }
  }
  return counts
}

/** By child, for as long as the calling component lives. One whose changes cannot be read has no entry. */
export function useNetCounts(tree: Tree): ReadonlyMap<number, Counts> {
  const counts = shallowReactive(new Map<number, Counts>())
  const stale = new Map<number, Subagent>()
  let loading = false

  // One at a time, since a browser has few connections to spare.
  async function load(): Promise<void> {
    if (loading) return
    loading = true
    for (const [id, child] of [...stale]) {
      if (!stale.delete(id)) continue
      const isDiscarded = tree.executionsOf(id).at(-1)?.branchState === 'discarded'
      const found = isDiscarded ? undefined : await fetchCounts(tree.parentId, child).catch(() => undefined)
      if (found) counts.set(id, found)
      else counts.delete(id)
    }
    loading = false
    if (stale.size > 0) void loadSoon()
  }
  const loadSoon = useThrottleFn(load, RELOAD_MS, true)

  /** What is replaced whenever a child's files may have changed. Nothing for one that has changed none. */
  function signsOf(child: Subagent): unknown[] {
    const executions = tree.executionsOf(child.id)
    const live = executions.flatMap((execution) => progressOf(execution)?.lastChangeId ?? [])
    return live.length || child.linesAdded || child.linesDeleted ? [...executions, ...live] : []
  }

  watch(
    () => new Map(tree.children.value?.map((child) => [child.id, { child, signs: signsOf(child) }])),
    (now, before) => {
      for (const [id, { child, signs }] of now) {
        const earlier = before?.get(id)?.signs ?? []
        if (signs.length !== earlier.length || signs.some((sign, at) => sign !== earlier[at])) stale.set(id, child)
      }
      if (stale.size > 0) void loadSoon()
    },
    { immediate: true },
  )
  onScopeDispose(() => stale.clear())
  return counts
}
