// Calls the REST API and unwraps its envelope.

import { useLocalStorage } from '@vueuse/core'
import { ref } from 'vue'
import { t } from '../locales'
import { describeFailure, type Failure, type Meanings } from './failures'

/** The bearer token, or empty when signed out. Every window of the browser shares it. */
export const token = useLocalStorage('midcourse.token', '', { flush: 'sync' })

/** How many requests that change something await their reply. */
export const pendingActions = ref(0)

/** Counts the server's replies. */
export const replies = ref(0)

/** A request that failed. `status` is 0 when the server did not answer. */
export class RequestError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message)
  }
}

export const failedWith = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof RequestError && statuses.includes(error.status)

export const reasonOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))

type Query = Record<string, string | number | null | undefined>

interface Options {
  query?: Query
  body?: unknown
  bearer?: string
  meanings?: Meanings
}

export async function request<Data>(method: string, path: string, options: Options = {}): Promise<Data> {
  const { query = {}, body, bearer = token.value } = options
  const url = new URL(`/api/v1${path}`, location.origin)
  for (const [name, value] of Object.entries(query)) {
    if (value != null && value !== '') url.searchParams.set(name, String(value))
  }
  const headers = { authorization: `Bearer ${bearer}`, 'content-type': 'application/json' }
  const actions = method === 'GET' ? 0 : 1
  pendingActions.value += actions
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => undefined)
  pendingActions.value -= actions
  if (!response) throw new RequestError(0, t('error.unreachable'))
  const envelope: (Failure & { data: Data }) | undefined = await response.json().catch(() => undefined)
  if (envelope) replies.value++
  if (response.ok && envelope) return envelope.data
  throw new RequestError(response.status, describeFailure(response.status, envelope, options.meanings))
}

export const get = <Data>(path: string, query?: Query): Promise<Data> => request('GET', path, { query })

export const post = <Data>(path: string, body?: unknown, meanings?: Meanings): Promise<Data> =>
  request('POST', path, { body, meanings })

export async function getBlob(path: string): Promise<Blob> {
  const response = await fetch(`/api/v1${path}`, { headers: { authorization: `Bearer ${token.value}` } })
  if (!response.ok) throw new RequestError(response.status, t('error.status', { status: response.status }))
  return response.blob()
}
