<!-- One line of what a running child is writing or doing, while its tab is open. -->
<script setup lang="ts">
import { refThrottled } from '@vueuse/core'
import { computed } from 'vue'
import { lastMarkdownLine } from '../transcript/excerpts'
import { feedOf } from '../transcript/subscriptions'

const REDRAW_MS = 200

const props = defineProps<{ childId: number }>()

const latest = computed(() => {
  const transcript = feedOf(props.childId)?.transcript
  if (!transcript) return ''
  const { content, thinking } = transcript.partial
  const last = transcript.messages.findLast(({ role }) => role !== 'TOOL')
  return lastMarkdownLine(content || thinking) || (last?.toolCalls.at(-1)?.summary ?? '')
})
const shown = refThrottled(latest, REDRAW_MS)
</script>

<template>
  <span class="excerpt clip meta">{{ shown }}</span>
</template>

<style scoped>
.excerpt {
  height: 1.5em;
  contain: strict;
}
</style>
