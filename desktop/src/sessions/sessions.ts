// The user's sessions: the list, its search, and the changes made to them here or elsewhere.

import { useDebounceFn } from '@vueuse/core'
import { computed, reactive, ref, shallowReactive, watch } from 'vue'
import { t } from '../locales'
import { failedWith, get, post, reasonOf, request } from '../server/rest'
import { onFrame } from '../server/socket'
import type { NewSession, NewSideTask, Session, SessionPatch } from '../server/wire'
import { go, route } from '../shell/route'
import { askingSessions } from './activity'

const PAGE = 50
const SEARCH_DELAY_MS = 150

const known = shallowReactive(new Map<number, Session>())
const listedIds = ref<number[]>([])
let loads = 0

export const keyword = ref('')
export const listing = reactive({ loaded: false, hasMore: false, error: '' })

/** Sessions that need the user but lie past the loaded pages come first, unless there is a search. */
export const listed = computed(() => {
  const unlisted = keyword.value.trim() ? [] : askingSessions.value.filter((id) => !listedIds.value.includes(id))
  return [...unlisted, ...listedIds.value].flatMap((id) => known.get(id) ?? [])
})

export const sessionOf = (id: number): Session | undefined => known.get(id)

export const titleOf = (session: Pick<Session, 'title'>): string => session.title || t('sessions.untitled')

/** Loads the first page, or with `more` the next. */
export async function loadSessions(more = false): Promise<void> {
  const load = ++loads
  const before = more ? listedIds.value.at(-1) : undefined
  try {
    const page = await get<Session[]>('/sessions', { limit: PAGE, before, keyword: keyword.value.trim() })
    if (load !== loads) return
    for (const session of page) known.set(session.id, session)
    listedIds.value = [...new Set([...(more ? listedIds.value : []), ...page.map(({ id }) => id)])]
    Object.assign(listing, { loaded: true, hasMore: page.length === PAGE, error: '' })
  } catch (error) {
    if (load !== loads) return
    if (before && failedWith(error, 404)) {
      // It has just been deleted, and word of that is still on its way.
      forget(before)
      return loadSessions(true)
    }
    listing.error = reasonOf(error)
  }
}

const searchSoon = useDebounceFn(() => loadSessions(), SEARCH_DELAY_MS)
watch(keyword, () => void searchSoon())

watch(askingSessions, (ids) => {
  for (const id of ids.filter((id) => !known.has(id))) fetchSession(id).catch(() => undefined)
})

function remember(session: Session): Session {
  // Replies can overtake each other.
  const held = known.get(session.id)
  if (!held || Date.parse(held.updatedAt) <= Date.parse(session.updatedAt)) known.set(session.id, session)
  if (session.sessionType !== 'NORMAL' || held?.title === session.title) return session
  if (keyword.value.trim()) void searchSoon()
  else if (!listedIds.value.includes(session.id)) list(session)
  return session
}

/** One that is older than all that are loaded waits for its page. */
function list({ id, createdAt }: Session): void {
  const isOlder = (other: number): boolean => Date.parse(known.get(other)?.createdAt ?? '') <= Date.parse(createdAt)
  const place = listedIds.value.findIndex(isOlder)
  if (place >= 0) listedIds.value.splice(place, 0, id)
  else if (!listing.hasMore) listedIds.value.push(id)
}

function forget(id: number): void {
  known.delete(id)
  listedIds.value = listedIds.value.filter((other) => other !== id)
  if (route.value.page === 'session' && route.value.id === id) go({ page: 'home' })
}

export const fetchSession = async (id: number): Promise<Session> => remember(await get(`/sessions/${id}`))

export async function createSession(body: NewSession): Promise<Session> {
  const meanings = body.workspace ? { 400: t('error.workspace', { path: body.workspace }) } : {}
  return remember(await post('/sessions', body, meanings))
}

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
  if (frame.type === 'session_created' || frame.type === 'session_updated') remember(frame.data.session)
  if (frame.type === 'session_deleted') forget(frame.sessionId)
  // These say that a phase or the tokens spent have changed, but not to what. Reconnecting makes good a failure.
  const spent = frame.type === 'run_progress' || frame.type === 'message_end'
  if (
    frame.type === 'session_tree_status' ||
    (spent && known.has(frame.sessionId) && known.get(frame.sessionId)?.sessionType !== 'SUBAGENT')
  ) {
    fetchSession(frame.sessionId).catch(() => undefined)
  }
})
