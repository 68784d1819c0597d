// The net changes of a task or of a whole tree, read page by page and again whenever they may have changed.

import { useThrottleFn } from '@vueuse/core'
import { onScopeDispose, ref, shallowReactive, watch } from 'vue'
import { get, reasonOf } from '../server/rest'
import { onFrame } from '../server/socket'
import type { ChangesPage, Execution, NetChange, ServerFrame } from '../server/wire'

const RELOAD_MS = 1500
const FILES_PER_PAGE = 500
/** Past this many files, the list says how many are left out. */
const MAX_FILES = 5000

const fetchChanges = (
  parentId: number,
  query: { taskId?: number; offset?: number; limit?: number },
): Promise<ChangesPage> => get(`/sessions/${parentId}/changes`, query)

/** The first of a list of files, and how many there are. */
export interface Paths {
  paths: string[]
  total: number
}

export const PATHS_SHOWN = 200

export async function fetchPaths(parentId: number, taskId: number): Promise<Paths> {
  const { files, total } = await fetchChanges(parentId, { taskId, limit: PATHS_SHOWN })
  return { paths: files.map(({ path }) => path), total }
}

/** A branch holds the work of all its child's tasks, and not only of the one that names it. */
export async function fetchBranchPaths(parentId: number, taskId: number): Promise<Paths> {
  const executions = await get<Execution[]>(`/sessions/${parentId}/executions`)
  const child = executions.find(({ id }) => id === taskId)?.childSessionId
  const tasks = executions.filter(
    ({ childSessionId, endReason }) => childSessionId === child && endReason !== 'CORRECTED',
  )
  const lists = await Promise.all(tasks.map(({ id }) => fetchPaths(parentId, id)))
  const paths = [...new Set(lists.flatMap((list) => list.paths))]
  return { paths, total: lists.reduce((total, list) => total + list.total - list.paths.length, paths.length) }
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
  ['session_snapshot', 'file_change', 'subagent_execution_updated', 'subagent_progress'].includes(frame.type) ||
  (frame.type === 'message_saved' && frame.data.message.role === 'SYSTEM')

/** Follows them for as long as the calling component lives. */
export function useChanges(parentId: number, taskId?: number): Changes {
  const changes = shallowReactive<Changes>({ total: 0, notRecorded: 0, incomplete: false, load, loadWhole })
  const alone = new WeakSet<NetChange>()
  let [loading, stale] = [false, false]

  async function read(): Promise<void> {
    const isFirst = !changes.files
    let files: NetChange[] = []
    for (let offset: number | undefined = 0; offset !== undefined;) {
      const page: ChangesPage = await fetchChanges(parentId, { taskId, offset, limit: FILES_PER_PAGE })
      files = [...files, ...page.files]
      offset = files.length < MAX_FILES ? (page.nextOffset ?? undefined) : undefined
      const { total, notRecorded, incomplete } = page
      // A list that is on show is replaced whole, so that the reader keeps their place.
      if (isFirst || offset === undefined)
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
    const [whole] = (await fetchChanges(parentId, { taskId, offset, limit: 1 })).files
    if (whole?.path !== change.path) return
    alone.add(whole)
    changes.files = changes.files?.map((file) => (file === change ? whole : file))
  }

  const loadSoon = useThrottleFn(load, RELOAD_MS, true)
  onScopeDispose(onFrame((frame) => frame.sessionId === parentId && mayChangeFiles(frame) && void loadSoon()))
  watch(actionsDone, load)
  void load()
  return changes
}
