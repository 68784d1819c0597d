<!-- Asks whether a tool call may run. -->
<script setup lang="ts">
import { ShieldAlert } from '@lucide/vue'
import { computed } from 'vue'
import { t } from '../locales'
import type { Approval, Decision } from '../server/wire'
import { spellOut } from '../text/invisible'
import FieldList from '../transcript/FieldList.vue'
import { fieldsOf } from '../transcript/json'
import { useAnswering } from './answering'
import { usePromptDraft } from './drafts'

const props = defineProps<{ sessionId: number; approval: Approval; layout: string }>()
const { busy, ready, send } = useAnswering<Decision>(`/sessions/${props.sessionId}/approvals`, () => props.layout)

const draft = usePromptDraft(props.approval.requestId, { reason: '', remember: false })
const hidesCharacters = computed(() =>
  Object.values(fieldsOf(props.approval.arguments)).some(
    (value) => typeof value === 'string' && spellOut(value) !== value,
  ),
)

/** What can be remembered: a simple command's prefix, or any tool but the shell. */
const scope = computed(
  () => props.approval.prefix ?? (props.approval.toolName === 'shell' ? '' : props.approval.toolName),
)

const approve = (): Promise<void> =>
  send({ requestId: props.approval.requestId, approved: true, remember: draft.remember })

const deny = (): Promise<void> =>
  send({ requestId: props.approval.requestId, approved: false, reason: draft.reason.trim() || undefined })
</script>

<template>
  <form class="stack" :aria-label="t('prompts.approval', { tool: approval.toolName })" @submit.prevent="deny">
    <header>
      <h3 class="line"><ShieldAlert />{{ t('prompts.approval', { tool: approval.toolName }) }}</h3>
      <p class="muted plain">{{ approval.reason }}</p>
    </header>
    <FieldList :json="approval.arguments" exact />
    <p v-if="hidesCharacters" class="bad">{{ t('prompts.invisible') }}</p>
    <p v-if="approval.askedInTerminal" class="muted">{{ t('prompts.inTerminal') }}</p>
    <fieldset v-else class="stack answer" :disabled="busy">
      <label v-if="scope" class="line">
        <input v-model="draft.remember" type="checkbox" />
        <span class="plain">{{
          t(approval.prefix ? 'prompts.rememberPrefix' : 'prompts.rememberTool', { scope: spellOut(scope) })
        }}</span>
      </label>
      <div class="line">
        <input
          v-model="draft.reason"
          class="input grow"
          :aria-label="t('prompts.reason')"
          :placeholder="t('prompts.reason')"
        />
        <button type="submit" class="button" :disabled="!ready">{{ t('prompts.deny') }}</button>
        <button type="button" class="button primary" :disabled="!ready" @click="approve">
          {{ t('prompts.approve') }}
        </button>
      </div>
    </fieldset>
  </form>
</template>
