// Every user's executions, a page at a time, under the admin's filters.

import { reactive, ref, shallowRef, watch } from 'vue'
import { get, reasonOf } from '../server/rest'
import type { AuditedExecution, AuditPage } from '../server/wire'

const PAGE = 50

/** They outlast a visit to a transcript, as the rows do. `from` and `to` are days in the browser's time zone. */
export const filters = reactive({ userId: '', status: '', endReason: '', invocationType: '', from: '', to: '' })

export const rows = shallowRef<AuditedExecution[]>()
export const nextCursor = ref<string | null>()
export const error = ref('')
let loads = 0

const momentOf = (day: string, time: string): string | null => (day ? new Date(`${day}T${time}`).toJSON() : null)

/** Loads the first page, or with `more` the next. */
export async function loadExecutions(more = false): Promise<void> {
  const load = ++loads
  const period = { from: momentOf(filters.from, '00:00'), to: momentOf(filters.to, '23:59:59.999') }
  const query = { ...filters, ...period, limit: PAGE, cursor: more ? nextCursor.value : undefined }
  try {
    const page = await get<AuditPage>('/audit/executions', query)
    if (load !== loads) return
    rows.value = [...(more ? (rows.value ?? []) : []), ...page.items]
    nextCursor.value = page.nextCursor
    error.value = ''
  } catch (failure) {
    if (load === loads) error.value = reasonOf(failure)
  }
}

watch(filters, () => loadExecutions())
