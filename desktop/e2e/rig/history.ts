// Gives a chat a long history, through the server's own loop.

import type { Chat } from '.'
import type { ToolCall } from './model'

const CALLS_PER_ROUND = 24

/** Each round stores a reply of Markdown and a result for each of its calls. The replies count from "Round 1". */
export async function growHistory(chat: Chat, messages: number): Promise<void> {
  for (let round = 1; round * (CALLS_PER_ROUND + 1) <= messages; round++) {
    chat.turn.say(
      `Round ${round} looks at **more** files:\n\n- one\n- two\n\n\`\`\`rust\nfn round_${round}() {}\n\`\`\``,
    )
    await chat.call(
      ...Array.from({ length: CALLS_PER_ROUND }, (_, n): ToolCall => ['glob_search', { pattern: `*.${n}` }]),
    )
  }
}

/** Scrolls to the top until no older page is left. */
export async function loadAll({ window }: Pick<Chat, 'window'>): Promise<void> {
  await window.transcript.getByRole('region').press('Home')
  await window.page.waitForFunction(
    () => {
      document.querySelector('.transcript .scroller')?.scrollTo(0, 0)
      return document.querySelector('.transcript')?.textContent?.includes('Round 1 looks')
    },
    null,
    { timeout: 120_000, polling: 100 },
  )
}
