<!-- What a run has used, as far as that is known. -->
<script setup lang="ts">
import { computed } from 'vue'
import { formatTokens, t } from '../locales'

const props = defineProps<{ rounds?: number; toolCalls?: number; tokens?: number; files?: number }>()

const parts = computed(() => {
  const { rounds, toolCalls, tokens, files } = props
  return [
    files && t('count.files', { n: files }),
    rounds !== undefined && t('count.rounds', { n: rounds }),
    toolCalls !== undefined && t('count.toolCalls', { n: toolCalls }),
    tokens && formatTokens(tokens),
  ].filter(Boolean)
})
</script>

<template>
  <span class="clip meta">{{ parts.join(' · ') }}</span>
</template>
