// The net changes of a task or of a whole tree, read page by page and again whenever they may have changed.

import { useThrottleFn } from '@vueuse/core'
import { onScopeDispose, ref, shallowReactive, watch } from 'vue'
import { get, reasonOf } from '../server/rest'
import { onFrame } from '../server/socket'
import type { ChangesPage, NetChange, ServerFrame } from '../server/wire'

const RELOAD_MS = 1500
const FILES_PER_PAGE = 500
/** Past this many files, the list says how many are left out. */
const MAX_FILES = 5000

/** One task's changes, all of one child's, or with neither those in the shared workspace. */
export interface Scope {
  taskId?: number
  childSessionId?: number
}

const fetchChanges = (parentId: number, query: Scope & { offset?: number; limit?: number }): Promise<ChangesPage> =>
  get(`/sessions/${parentId}/changes`, { ...query })

/** Each page as it comes, with the files of those before it. */
export async function* pagesOf(parentId: number, scope: Scope): AsyncGenerator<ChangesPage> {
  let files: NetChange[] = []
  for (let offset: number | undefined = 0; offset !== undefined;) {
    const page: ChangesPage = await fetchChanges(parentId, { ...scope, offset, limit: FILES_PER_PAGE })
    files = [...files, ...page.files]
    offset = files.length < MAX_FILES ? (page.nextOffset ?? undefined) : undefined
    yield { ...page, files, nextOffset: offset }
  }
}

/** The first of a list of files, and how many there are. */
export interface Paths {
  paths: string[]
  total: number
}

export const PATHS_SHOWN = 200

export async function fetchPaths(parentId: number, scope: Scope): Promise<Paths> {
  const { files, total } = await fetchChanges(parentId, { ...scope, limit: PATHS_SHOWN })
  return { paths: files.map(({ path }) => path), total }
}

export interface Changes {
  files?: NetChange[]
  total: number
  notRecorded: number
  incomplete: boolean
  error?: string
  load: () => Promise<void>
  /** The patches of a page share a limit, so one that was cut is asked for alone. */
  loadWhole: (change: NetChange) => Promise<void>
}

/** Counts the user's own undos, redos and applies, whose effect is shown at once. */
export const actionsDone = ref(0)

/** Another window's undo or apply is followed by a notice, or by an execution's update. */
const mayChangeFiles = (frame: ServerFrame): boolean =>
  ['session_snapshot', 'file_change', 'subagent_execution_updated'].includes(frame.type) ||
  (frame.type === 'message_saved' && frame.data.message.role === 'SYSTEM')

/** Follows them for as long as the calling component lives. */
export function useChanges(parentId: number, scope: Scope): Changes {
  const changes = shallowReactive<Changes>({ total: 0, notRecorded: 0, incomplete: false, load, loadWhole })
  const alone = new WeakSet<NetChange>()
  let [loading, stale] = [false, false]

  async function read(): Promise<void> {
    const isFirst = !changes.files
    for await (const { files, total, notRecorded, incomplete, nextOffset } of pagesOf(parentId, scope)) {
      // A list that is on show is replaced whole, so that the reader keeps their place.
      if (isFirst || nextOffset === undefined)
        Object.assign(changes, { files, total, notRecorded, incomplete: !!incomplete })
    }
  }

  async function load(): Promise<void> {
    stale = loading
    if (loading) return
    loading = true
    changes.error = await read().then(() => undefined, reasonOf)
    loading = false
    if (stale) void loadSoon()
  }

  async function loadWhole(change: NetChange): Promise<void> {
    const offset = changes.files?.indexOf(change) ?? -1
    if (offset < 0 || alone.has(change)) return
    alone.add(change)
    const [whole] = (await fetchChanges(parentId, { ...scope, offset, limit: 1 })).files
    if (whole?.path !== change.path) return
    alone.add(whole)
    changes.files = changes.files?.map((file) => (file === change ? whole : file))
  }

  const loadSoon = useThrottleFn(load, RELOAD_MS, true)
  const lastChanges = new Map<number, number | null | undefined>()
  onScopeDispose(
    onFrame((frame) => {
      if (frame.sessionId !== parentId) return
      if (mayChangeFiles(frame)) void loadSoon()
      if (frame.type !== 'subagent_progress') return
      const { childSessionId, lastChangeId } = frame.data
      if (lastChangeId && lastChangeId !== lastChanges.get(childSessionId)) void loadSoon()
      lastChanges.set(childSessionId, lastChangeId)
    }),
  )
  watch(actionsDone, load)
  void load()
  return changes
}
