// The language in use, and its words and number formats.

import { useLocalStorage } from '@vueuse/core'
import { computed, watchEffect } from 'vue'
import { createI18n } from 'vue-i18n'
import en from './en'
import zh from './zh-CN'

type Language = 'en' | 'zh-CN'

export const LANGUAGES: { value: Language; name: string }[] = [
  { value: 'en', name: 'English' },
  { value: 'zh-CN', name: '简体中文' },
]

type Words = typeof en
export type Key = { [Part in keyof Words]: `${Part}.${keyof Words[Part] & string}` }[keyof Words]

const preferred = navigator.language.toLowerCase().startsWith('zh') ? 'zh-CN' : 'en'
export const language = useLocalStorage<Language>('midcourse.language', preferred, { writeDefaults: false })

const i18n = createI18n({ legacy: false, fallbackLocale: 'en', messages: { en, 'zh-CN': zh } }).global

watchEffect(() => (document.documentElement.lang = i18n.locale.value = language.value), { flush: 'sync' })

/** A value named `n` chooses the plural. */
export const t = (key: Key, values: Record<string, string | number> = {}): string => i18n.t(key, values)

const formats = computed(() => ({
  count: new Intl.NumberFormat(language.value, { notation: 'compact', maximumFractionDigits: 1 }),
  cost: new Intl.NumberFormat(language.value, { minimumFractionDigits: 2, maximumFractionDigits: 4 }),
  moment: new Intl.DateTimeFormat(language.value, { dateStyle: 'medium', timeStyle: 'medium' }),
  time: new Intl.DateTimeFormat(language.value, { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' }),
  list: new Intl.ListFormat(language.value, { type: 'conjunction', style: 'narrow' }),
  day: new Intl.DateTimeFormat(language.value, { month: 'short', day: 'numeric' }),
}))

export const formatCount = (count: number): string => formats.value.count.format(count)

export const formatList = (items: string[]): string => formats.value.list.format(items)

/** In whatever currency the prices were given in. */
export const formatCost = (cost: number): string => formats.value.cost.format(cost)

export const formatTokens = (n: number): string => t('count.tokens', { n, shown: formatCount(n) })

export const formatMoment = (time: string): string => formats.value.moment.format(new Date(time))

/** The time of day for today, else the day. */
export function formatRecent(time: string): string {
  const date = new Date(time)
  return formats.value[date.toDateString() === new Date().toDateString() ? 'time' : 'day'].format(date)
}

export function formatDuration(ms: number): string {
  const seconds = Math.round(ms / 1000)
  const minutes = Math.floor(seconds / 60)
  if (minutes === 0) return t('duration.seconds', { s: seconds || '<1' })
  if (minutes < 60) return t('duration.minutes', { m: minutes, s: seconds % 60 })
  return t('duration.hours', { h: Math.floor(minutes / 60), m: minutes % 60 })
}
