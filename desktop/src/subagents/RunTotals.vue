<!-- What a run has used, as far as that is known. -->
<script setup lang="ts">
import { computed } from 'vue'
import { formatCost, formatTokens, t } from '../locales'

const props = defineProps<{ rounds?: number; toolCalls?: number; tokens?: number; cost?: number; files?: number }>()

const parts = computed(() => {
  const { rounds, toolCalls, tokens, cost, files } = props
  return [
    files && t('count.files', { n: files }),
    rounds !== undefined && t('count.rounds', { n: rounds }),
    toolCalls !== undefined && t('count.toolCalls', { n: toolCalls }),
    tokens && formatTokens(tokens),
    cost && t('count.cost', { shown: formatCost(cost) }),
  ].filter(Boolean)
})
</script>

<template>
  <span class="clip meta">{{ parts.join(' · ') }}</span>
</template>
