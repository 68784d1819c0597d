// Sends the user's answer to a prompt, and only to one that they have had time to see.

import { useTimeoutFn } from '@vueuse/core'
import { computed, ref, watch, type ComputedRef, type Ref, type WatchSource } from 'vue'
import { t } from '../locales'
import { post } from '../server/rest'
import type { Answered, Answers, Decision } from '../server/wire'
import { report } from '../shell/alerts'

const UNSEEN_MS = 500

interface Answering<Body> {
  /** Stays true after success: the card goes when the server says that the prompt has closed. */
  busy: Ref<boolean>
  /** False also for a moment after the card has come or moved, when a click was meant for what was there before. */
  ready: ComputedRef<boolean>
  send: (body: Body) => Promise<void>
}

/** `layout` changes whenever the card may have moved. */
export function useAnswering<Body extends Decision | Answers>(path: string, layout: WatchSource): Answering<Body> {
  const busy = ref(false)
  const unseen = useTimeoutFn(() => undefined, UNSEEN_MS)
  watch(layout, () => unseen.start())
  const ready = computed(() => !busy.value && !unseen.isPending.value)

  async function send(body: Body): Promise<void> {
    if (!ready.value) return
    busy.value = true
    try {
      const { accepted } = await post<Answered>(path, body)
      if (!accepted) report(t('prompts.late'))
    } catch (error) {
      busy.value = false
      report(error)
    }
  }

  return { busy, ready, send }
}
