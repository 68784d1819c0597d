<!-- What the user said or, in a child's transcript, what the user or its parent asked of it. -->
<script setup lang="ts">
import { Clock, Undo2 } from '@lucide/vue'
import { computed } from 'vue'
import IconButton from '../controls/IconButton.vue'
import MessageImages from '../images/MessageImages.vue'
import { formatMoment, formatRecent, t } from '../locales'
import type { Message } from '../server/wire'
import FoldedText from '../text/FoldedText.vue'
import type { Turn } from './rows'
import { useExpanded, useSurroundings } from './surroundings'

/** `pending` says why it has no place in the history yet. There is no `message` while it is being sent. */
const props = defineProps<{ id: string; text: string; turn: Turn; message?: Message; pending?: 'sending' | 'queued' }>()
const { isChild, user, undoSince } = useSurroundings()
const open = useExpanded(() => `user-${props.id}`)

const heading = computed(() => {
  if (!isChild) return t(`turn.${user}`)
  const author = props.message?.metadata.author === 'user' ? user : 'parent'
  return t(`turn.${props.turn}`, { author: t(`author.${author}`) })
})
</script>

<template>
  <div class="user" :class="{ queued: pending, correction: turn === 'correction' }">
    <p class="line wrap meta">
      <b>{{ heading }}</b>
      <span v-if="pending" class="line"><Clock />{{ t(`transcript.${pending}`) }}</span>
      <template v-else-if="message">
        <time class="grow" :datetime="message.createdAt" :title="formatMoment(message.createdAt)">
          {{ formatRecent(message.createdAt) }}
        </time>
        <IconButton
          v-if="undoSince"
          class="undo"
          :icon="Undo2"
          :label="t('steer.undoSince')"
          @click="undoSince(message)"
        />
      </template>
    </p>
    <FoldedText v-if="text" v-model="open" class="said" :text />
    <MessageImages v-if="message" :message />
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
.undo {
  margin: -3px -8px -3px 0;
}
@media (hover: hover) {
  .user:not(:hover) .undo:not(:focus-visible) {
    opacity: 0;
  }
}
.line .line {
  gap: 4px;
}
.lucide {
  width: 12px;
}
</style>
