// Tells the user about an action that failed.

import { ref } from 'vue'
import { reasonOf } from '../server/rest'

const MAX_ALERTS = 3

export const alerts = ref<string[]>([])

export function dismiss(text: string): void {
  alerts.value = alerts.value.filter((other) => other !== text)
}

export function report(error: unknown): void {
  const text = reasonOf(error)
  dismiss(text)
  alerts.value = [...alerts.value, text].slice(-MAX_ALERTS)
}
