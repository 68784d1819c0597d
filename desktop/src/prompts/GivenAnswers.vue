<!-- What the user answered to a call's questions. -->
<script setup lang="ts">
import { computed } from 'vue'
import { formatList, t } from '../locales'
import { asText, fieldsOf, objectsOf, textsOf } from '../transcript/json'

const props = defineProps<{ result: string }>()

const answers = computed(() =>
  objectsOf(fieldsOf(props.result).answers).map(({ question, selectedLabels, customInput }) => ({
    question: asText(question),
    answer: formatList([...textsOf(selectedLabels), ...textsOf([customInput])]),
  })),
)
</script>

<template>
  <dl class="answers">
    <template v-for="({ question, answer }, index) in answers" :key="index">
      <dt class="muted plain">{{ question }}</dt>
      <dd class="plain" :class="{ muted: !answer }">{{ answer || t('prompts.skipped') }}</dd>
    </template>
  </dl>
</template>

<style scoped>
dd {
  margin-bottom: 4px;
  font-weight: 550;
}
</style>
