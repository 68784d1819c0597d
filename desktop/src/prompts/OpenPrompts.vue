<!-- A session's open approvals and questions, under its transcript where they cannot scroll away. -->
<script setup lang="ts">
import { computed } from 'vue'
import type { Feed } from '../transcript/feed'
import ApprovalCard from './ApprovalCard.vue'
import QuestionsCard from './QuestionsCard.vue'

const props = defineProps<{ sessionId: number; feed: Feed }>()
const prompts = computed(() => props.feed.transcript.prompts)
const layout = computed(() => prompts.value.map(({ requestId }) => requestId).join())
</script>

<template>
  <div class="prompts column" aria-live="polite">
    <template v-for="prompt in prompts" :key="prompt.requestId">
      <ApprovalCard v-if="prompt.kind === 'approval'" class="prompt card" :session-id :layout :approval="prompt" />
      <QuestionsCard v-else class="prompt card" :session-id :layout :asked="prompt" />
    </template>
  </div>
</template>

<style scoped>
.prompts {
  flex: 0 1 auto;
  overflow-y: auto;
  max-height: 62%;
}
.prompt {
  margin-bottom: 12px;
  padding: 12px 14px;
  border-color: color-mix(in srgb, var(--ask) 55%, var(--line));
  border-radius: 12px;
  gap: 10px;
}
.prompt :deep(h3) {
  color: var(--ask);
}
</style>
