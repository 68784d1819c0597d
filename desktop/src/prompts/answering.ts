// Sends the user's answer to a prompt.

import { ref, type Ref } from 'vue'
import { t } from '../locales'
import { post } from '../server/rest'
import type { Answered, Answers, Decision } from '../server/wire'
import { report } from '../shell/alerts'

interface Answering<Body> {
  /** Stays true after success: the card goes when the server says that the prompt has closed. */
  busy: Ref<boolean>
  send: (body: Body) => Promise<void>
}

export function useAnswering<Body extends Decision | Answers>(path: string): Answering<Body> {
  const busy = ref(false)

  async function send(body: Body): Promise<void> {
    busy.value = true
    try {
      const { accepted } = await post<Answered>(path, body)
      if (!accepted) report(t('prompts.late'))
    } catch (error) {
      busy.value = false
      report(error)
    }
  }

  return { busy, send }
}
