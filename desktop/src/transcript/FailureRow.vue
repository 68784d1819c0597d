<!-- Why a run failed. -->
<script setup lang="ts">
import { CircleX } from '@lucide/vue'
import { computed } from 'vue'
import OriginalText from '../controls/OriginalText.vue'
import { t } from '../locales'
import type { Message, RunError } from '../server/wire'
import { describeRunError } from './failures'

const props = defineProps<{ message: Message }>()
const words = computed(() => describeRunError(props.message.metadata.runErrorDetails as RunError | undefined))
</script>

<template>
  <div class="failure">
    <p class="line bad label"><CircleX />{{ t('transcript.runFailed') }}</p>
    <OriginalText :text="message.content">{{ words }}</OriginalText>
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
