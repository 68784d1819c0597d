// The user's sessions: the list, its search, and the changes made to them here or elsewhere.

import { watchDebounced } from '@vueuse/core'
import { computed, reactive, ref, shallowReactive } from 'vue'
import { t } from '../locales'
import { get, post, reasonOf, request } from '../server/rest'
import { onFrame } from '../server/socket'
import type { NewSession, NewSideTask, Session, SessionPatch } from '../server/wire'
import { go, route } from '../shell/route'

const PAGE = 50
const SEARCH_DELAY_MS = 150

const known = shallowReactive(new Map<number, Session>())
const listedIds = ref<number[]>([])
let loads = 0

export const keyword = ref('')
export const listing = reactive({ loaded: false, hasMore: false, error: '' })
export const listed = computed(() => listedIds.value.flatMap((id) => known.get(id) ?? []))

export const sessionOf = (id: number): Session | undefined => known.get(id)

export const titleOf = (session: Session): string => session.title || t('sessions.untitled')

/** Loads the first page, or with `more` the next. */
export async function loadSessions(more = false): Promise<void> {
  const load = ++loads
  const before = more ? listedIds.value.at(-1) : undefined
  try {
    const page = await get<Session[]>('/sessions', { limit: PAGE, before, keyword: keyword.value.trim() })
    if (load !== loads) return
    for (const session of page) known.set(session.id, session)
    listedIds.value = [...(more ? listedIds.value : []), ...page.map(({ id }) => id)]
    Object.assign(listing, { loaded: true, hasMore: page.length === PAGE, error: '' })
  } catch (error) {
    if (load === loads) listing.error = reasonOf(error)
  }
}

watchDebounced(keyword, () => loadSessions(), { debounce: SEARCH_DELAY_MS })

function remember(session: Session): Session {
  // Replies can overtake each other.
  const held = known.get(session.id)
  if (!held || Date.parse(held.updatedAt) <= Date.parse(session.updatedAt)) known.set(session.id, session)
  const isNew = session.sessionType === 'NORMAL' && session.id > (listedIds.value[0] ?? 0)
  if (isNew && !keyword.value.trim()) listedIds.value.unshift(session.id)
  return session
}

function forget(id: number): void {
  known.delete(id)
  if (route.value.page === 'session' && route.value.id === id) go({ page: 'home' })
}

export const fetchSession = async (id: number): Promise<Session> => remember(await get(`/sessions/${id}`))

export const createSession = async (body: NewSession): Promise<Session> => remember(await post('/sessions', body))

export const createSideTask = async (parentId: number, body: NewSideTask): Promise<Session> =>
  remember(await post(`/sessions/${parentId}/side-tasks`, body))

export const updateSession = async (id: number, body: SessionPatch): Promise<Session> =>
  remember(await request('PATCH', `/sessions/${id}`, { body }))

export const stopSession = async (id: number): Promise<Session> => remember(await post(`/sessions/${id}/cancel`))

export async function deleteSession(id: number): Promise<void> {
  await request('DELETE', `/sessions/${id}`)
  forget(id)
}

onFrame((frame) => {
  if (frame.type === 'connected') void loadSessions()
  if (frame.sessionId == null) return
  if (frame.type === 'session_updated') remember(frame.data.session)
  if (frame.type === 'session_deleted') forget(frame.sessionId)
  // These say that a phase or the tokens spent have changed, but not to what. Reconnecting makes good a failure.
  const spent = frame.type === 'run_progress' || frame.type === 'message_end'
  if (frame.type === 'session_tree_status' || (spent && known.has(frame.sessionId))) {
    fetchSession(frame.sessionId).catch(() => undefined)
  }
})
