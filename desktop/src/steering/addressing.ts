// Lets the message box address a child: choosing one after `@`, and sending the words as a hint or a correction.

import { computed, ref, watch, type ComputedRef, type Ref } from 'vue'
import type { Execution } from '../server/wire'
import { report } from '../shell/alerts'
import type { Tree } from '../subagents/tree'
import { act, type WordedAction } from './actions'
import { mentionIn, type Mention } from './mentions'
import { confirmSent, offerAction } from './offer'

interface Addressing {
  mention: ComputedRef<Mention>
  /** The place of the candidate that Enter would choose. */
  current: Ref<number>
  actions: ComputedRef<WordedAction[]>
  action: Ref<WordedAction>
  choose: (execution: Execution) => void
  onKey: (event: KeyboardEvent) => void
  send: (addressee: Execution) => Promise<void>
}

export function useAddressing(text: Ref<string>, tree: Tree): Addressing {
  const latest = computed(() => [...new Map(tree.executions.value.map((each) => [each.childSessionId, each])).values()])
  const mention = computed(() => mentionIn(text.value, latest.value))
  const current = ref(0)
  const chosen = ref<WordedAction>('hint')
  watch(text, () => (current.value = 0))
  watch(
    () => mention.value.addressee?.childSessionId,
    () => (chosen.value = 'hint'),
  )

  const actions = computed<WordedAction[]>(() =>
    mention.value.addressee?.status === 'RUNNING' ? ['hint', 'correct', 'rewind'] : ['followUp'],
  )
  const action = computed({
    get: () => (actions.value.includes(chosen.value) ? chosen.value : 'followUp'),
    set: (value) => (chosen.value = value),
  })

  function choose({ childSessionId }: Execution): void {
    text.value = `@${childSessionId} `
  }

  function onKey(event: KeyboardEvent): void {
    const { candidates } = mention.value
    const candidate = candidates[current.value]
    if (!candidate || event.isComposing || event.shiftKey) return
    const step = { ArrowDown: 1, ArrowUp: candidates.length - 1 }[event.key]
    if (step !== undefined) current.value = (current.value + step) % candidates.length
    else if (event.key === 'Enter' || event.key === 'Tab') choose(candidate)
    else return
    event.preventDefault()
    event.stopPropagation()
  }

  async function send(addressee: Execution): Promise<void> {
    const [typed, words, how] = [text.value, mention.value.words.trim(), action.value]
    // Files are put back only once the user has seen which.
    if (how === 'rewind') return offerAction(how, addressee, { words, onDone: () => (text.value = '') })
    text.value = ''
    try {
      await act(how, addressee, words)
      confirmSent(how, addressee)
    } catch (error) {
      text.value = [typed, text.value].filter(Boolean).join('\n\n')
      report(error)
    }
  }

  return { mention, current, actions, action, choose, onKey, send }
}
