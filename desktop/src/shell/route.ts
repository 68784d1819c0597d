// The page that the address bar names.

import { computed, ref } from 'vue'

export type Route = { page: 'home' } | { page: 'session'; id: number } | { page: 'audit'; id?: number }

const hash = ref(location.hash)
addEventListener('hashchange', () => (hash.value = location.hash))

export const route = computed<Route>(() => {
  const [, page, id] = /^#\/(sessions|audit)(?:\/(\d{1,15}))?$/.exec(hash.value) ?? []
  if (page === 'audit') return { page, id: id ? Number(id) : undefined }
  return id ? { page: 'session', id: Number(id) } : { page: 'home' }
})

export function hrefOf(to: Route): string {
  if (to.page === 'session') return `#/sessions/${to.id}`
  if (to.page === 'audit') return to.id ? `#/audit/${to.id}` : '#/audit'
  return '#/'
}

export function go(to: Route): void {
  location.hash = hrefOf(to)
}
