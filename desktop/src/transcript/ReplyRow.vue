<!-- A model's reply, stored or streaming: its thinking, folded, and its text. -->
<script setup lang="ts">
import FoldButton from '../controls/FoldButton.vue'
import { t } from '../locales'
import MarkdownText from '../text/MarkdownText.vue'
import { lastMarkdownLine } from './excerpts'
import type { ReplyEnding } from './rows'
import { useExpanded } from './surroundings'

const props = defineProps<{ id: string; content: string; thinking?: string | null; ending?: ReplyEnding }>()
const open = useExpanded(() => `thinking-${props.id}`)
</script>

<template>
  <div class="reply">
    <div v-if="thinking" class="muted">
      <FoldButton v-model="open">
        <span class="fixed heading">{{ t('transcript.thinking') }}</span>
        <span v-if="!open" class="clip">{{ lastMarkdownLine(thinking) }}</span>
      </FoldButton>
      <p v-if="open" class="thinking plain">{{ thinking }}</p>
    </div>
    <MarkdownText v-if="content.trim()" class="text" :text="content" />
    <span v-if="ending" class="chip" :class="{ ask: ending !== 'interrupted' }">{{ t(`ending.${ending}`) }}</span>
  </div>
</template>

<style scoped>
.heading {
  font-weight: 500;
}
.thinking {
  margin: 2px 0 6px 10px;
  padding-left: 12px;
  border-left: 1px solid var(--line);
}
.text {
  padding-block: 7px;
}
</style>
