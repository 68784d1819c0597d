<!-- Asks a model's questions. Each takes its options, the user's own words, both or neither. -->
<script setup lang="ts">
import { MessageCircleQuestion } from '@lucide/vue'
import { computed } from 'vue'
import { t } from '../locales'
import type { Answers, Question, Questions } from '../server/wire'
import { useAnswering } from './answering'
import { usePromptDraft } from './drafts'

const props = defineProps<{ sessionId: number; asked: Questions; layout: string }>()
const { busy, ready, send } = useAnswering<Answers>(`/sessions/${props.sessionId}/answers`, () => props.layout)

const drafts = usePromptDraft(
  props.asked.requestId,
  props.asked.questions.map(() => ({ one: '', many: [] as string[], own: '' })),
)
const forms = drafts.map((draft, index) => ({ draft, ...(props.asked.questions[index] as Question) }))

const answers = computed(() =>
  forms.map(({ question, draft: { one, many, own } }) => ({
    question,
    selectedLabels: one ? [one] : many,
    customInput: own.trim() || undefined,
  })),
)
const skipped = computed(() => answers.value.filter((each) => !each.selectedLabels.length && !each.customInput).length)

const answer = (): Promise<void> => send({ requestId: props.asked.requestId, answers: answers.value })

const skip = (): Promise<void> =>
  send({ requestId: props.asked.requestId, answers: forms.map(({ question }) => ({ question, selectedLabels: [] })) })
</script>

<template>
  <form class="stack" :aria-label="t('prompts.questions')" @submit.prevent="answer">
    <h3 class="line"><MessageCircleQuestion />{{ t('prompts.questions') }}</h3>
    <fieldset
      v-for="({ draft, header, question, options, multiSelect }, index) in forms"
      :key="index"
      class="field"
      :disabled="busy"
    >
      <legend>
        <span v-if="header" class="chip">{{ header }}</span> <span class="plain">{{ question }}</span>
      </legend>
      <label v-for="({ label, description }, place) in options" :key="place" class="option line card">
        <input v-if="multiSelect" v-model="draft.many" type="checkbox" :value="label" />
        <input v-else v-model="draft.one" type="radio" :name="`question-${index}`" :value="label" />
        <span class="plain"
          >{{ label }} <span class="muted">{{ description }}</span></span
        >
      </label>
      <div class="line">
        <input v-model="draft.own" class="input" :aria-label="t('prompts.own')" :placeholder="t('prompts.own')" />
        <button v-if="draft.one" type="button" class="button quiet" @click="draft.one = ''">
          {{ t('prompts.clear') }}
        </button>
      </div>
    </fieldset>
    <div class="line end wrap answer">
      <span v-if="skipped > 0 && skipped < forms.length" class="meta">{{ t('prompts.skips', { n: skipped }) }}</span>
      <button type="button" class="button" :disabled="!ready" @click="skip">{{ t('prompts.skip') }}</button>
      <button type="submit" class="button primary" :disabled="!ready || skipped === forms.length">
        {{ t('prompts.answer') }}
      </button>
    </div>
  </form>
</template>

<style scoped>
legend {
  padding: 0 0 8px;
  font-size: 14px;
}
.option {
  padding: 6px 10px;
  cursor: pointer;
}
.option:has(:checked) {
  border-color: var(--accent);
  background: var(--accent-soft);
}
.option .muted {
  margin-left: 4px;
}
</style>
