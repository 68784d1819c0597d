<!-- What the user said or, in a child's transcript, what its parent asked of it. -->
<script setup lang="ts">
import { Clock } from '@lucide/vue'
import { formatMoment, formatRecent, t } from '../locales'
import FoldedText from '../text/FoldedText.vue'
import type { Turn } from './rows'
import { useExpanded, useSurroundings } from './surroundings'

/** A message that has no place in the history yet has a `pending` state, and one that has, a time. */
const props = defineProps<{ id: string; text: string; turn: Turn; time?: string; pending?: 'sending' | 'queued' }>()
const { speaker } = useSurroundings()
const open = useExpanded(() => `user-${props.id}`)
</script>

<template>
  <div class="user" :class="{ queued: pending, correction: turn === 'correction' }">
    <p class="line meta">
      <b>{{ t(`turn.${speaker === 'parent' ? turn : speaker}`) }}</b>
      <span v-if="pending" class="line"><Clock />{{ t(`transcript.${pending}`) }}</span>
      <time v-if="time" :datetime="time" :title="formatMoment(time)">{{ formatRecent(time) }}</time>
    </p>
    <FoldedText v-model="open" class="said" :text />
  </div>
</template>

<style scoped>
.user {
  margin-block: 12px 8px;
  padding: 8px 14px 10px;
  border: 1px solid transparent;
  border-radius: 10px;
  background: var(--sunken);
}
b {
  color: var(--text);
  font-weight: 600;
}
.said {
  font-size: 14px;
  line-height: 1.6;
}
.correction {
  background: var(--turn-soft);
}
.correction b {
  color: var(--turn);
}
.queued {
  border: 1px dashed var(--line-strong);
  background: none;
}
.line .line {
  gap: 4px;
}
.lucide {
  width: 12px;
}
</style>
