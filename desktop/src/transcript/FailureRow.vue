<!-- Why a run failed. The stored cause is English, so in another language its kind is worded above it. -->
<script setup lang="ts">
import { CircleX } from '@lucide/vue'
import { computed } from 'vue'
import { language, t } from '../locales'
import type { Message } from '../server/wire'

const CODES = [
  'model_call',
  'no_answer',
  'compaction',
  'round_limit',
  'repeated_calls',
  'token_budget',
  'internal',
] as const

const props = defineProps<{ message: Message }>()
const code = computed(
  () => language.value !== 'en' && CODES.find((known) => known === props.message.metadata.runErrorCode),
)
</script>

<template>
  <div class="failure">
    <p class="line bad label"><CircleX />{{ t('transcript.runFailed') }}</p>
    <p v-if="code">{{ t(`runError.${code}`) }}</p>
    <p class="plain" :class="{ meta: code }" lang="en">{{ message.content }}</p>
  </div>
</template>

<style scoped>
.failure {
  display: grid;
  gap: 4px;
  margin-block: 8px;
  padding: 10px 14px;
  border-radius: 10px;
  background: var(--bad-soft);
}
</style>
