<!-- What the user said or, in a child's transcript, what its parent asked of it. -->
<script setup lang="ts">
import { Clock } from '@lucide/vue'
import { formatMoment, formatRecent, t } from '../locales'
import type { Message } from '../server/wire'
import type { Turn } from './rows'
import { useSurroundings } from './surroundings'

defineProps<{ message: Message; turn: Turn; queued?: boolean }>()
const { speaker } = useSurroundings()
</script>

<template>
  <div class="user" :class="{ queued, correction: turn === 'correction' }">
    <p class="line meta">
      <b>{{ t(`turn.${speaker === 'parent' ? turn : speaker}`) }}</b>
      <span v-if="queued" class="line"><Clock />{{ t('transcript.queued') }}</span>
      <time v-else :datetime="message.createdAt" :title="formatMoment(message.createdAt)">
        {{ formatRecent(message.createdAt) }}
      </time>
    </p>
    <p class="said plain">{{ message.content }}</p>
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
