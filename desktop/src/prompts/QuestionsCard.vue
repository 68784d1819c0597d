<!-- Asks a model's questions. Each takes its options, the user's own words, or both. -->
<script setup lang="ts">
import { MessageCircleQuestion } from '@lucide/vue'
import { computed, reactive } from 'vue'
import { t } from '../locales'
import type { Answers, Questions } from '../server/wire'
import { useAnswering } from './answering'

const props = defineProps<{ sessionId: number; asked: Questions }>()
const { busy, send } = useAnswering<Answers>(`/sessions/${props.sessionId}/answers`)

const forms = reactive(
  props.asked.questions.map((question) => ({ ...question, one: '', many: [] as string[], own: '' })),
)

const answers = computed(() =>
  forms.map(({ question, one, many, own }) => ({
    question,
    selectedLabels: one ? [one] : many,
    customInput: own.trim() || undefined,
  })),
)
const complete = computed(() => answers.value.every((answer) => answer.selectedLabels.length || answer.customInput))
</script>

<template>
  <form
    class="stack"
    :aria-label="t('prompts.questions')"
    @submit.prevent="send({ requestId: asked.requestId, answers })"
  >
    <h3 class="line"><MessageCircleQuestion />{{ t('prompts.questions') }}</h3>
    <fieldset v-for="(form, index) in forms" :key="index" class="field" :disabled="busy">
      <legend>
        <span v-if="form.header" class="chip">{{ form.header }}</span> <span class="plain">{{ form.question }}</span>
      </legend>
      <label v-for="({ label, description }, place) in form.options" :key="place" class="option line card">
        <input v-if="form.multiSelect" v-model="form.many" type="checkbox" :value="label" />
        <input v-else v-model="form.one" type="radio" :name="`question-${index}`" :value="label" />
        <span class="plain"
          >{{ label }} <span class="muted">{{ description }}</span></span
        >
      </label>
      <input v-model="form.own" class="input" :aria-label="t('prompts.own')" :placeholder="t('prompts.own')" />
    </fieldset>
    <div class="line end answer">
      <button type="submit" class="button primary" :disabled="busy || !complete">{{ t('prompts.answer') }}</button>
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
