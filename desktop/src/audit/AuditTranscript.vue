<!-- Any user's stored transcript, for an admin to read. It is not live. -->
<script setup lang="ts">
import { ArrowLeft, X } from '@lucide/vue'
import { shallowRef } from 'vue'
import LoadFailure from '../controls/LoadFailure.vue'
import DiffPane from '../diffs/DiffPane.vue'
import { t } from '../locales'
import { get, reasonOf } from '../server/rest'
import type { Execution, FileChange, Session } from '../server/wire'
import PageHeader from '../shell/PageHeader.vue'
import { go, hrefOf } from '../shell/route'
import { Feed } from '../transcript/feed'
import type { Surroundings } from '../transcript/surroundings'
import TranscriptView from '../transcript/TranscriptView.vue'

const props = defineProps<{ id: number }>()
const feed = new Feed(`/audit/sessions/${props.id}/messages`)
const diff = shallowRef<FileChange>()
const error = shallowRef('')

const surroundings = shallowRef<Surroundings>()

async function load(): Promise<void> {
  error.value = ''
  try {
    const [{ sessionType }, executions] = await Promise.all([
      get<Session>(`/audit/sessions/${props.id}`),
      get<Execution[]>(`/audit/sessions/${props.id}/executions`),
      feed.loadStored(),
    ])
    surroundings.value = {
      sessionId: props.id,
      isChild: sessionType === 'SUBAGENT',
      user: 'user',
      executions: () => executions,
      openChild: (id) => go({ page: 'audit', id }),
      openDiff: (_, change) => (diff.value = change),
    }
  } catch (failure) {
    error.value = reasonOf(failure)
  }
}
void load()
</script>

<template>
  <PageHeader :title="t('audit.transcript', { id })">
    <button v-if="diff" type="button" class="button small" @click="diff = undefined">
      <X />{{ t('audit.closeDiff') }}
    </button>
    <a class="button small" :href="hrefOf({ page: 'audit' })"><ArrowLeft />{{ t('audit.title') }}</a>
  </PageHeader>
  <div v-if="error" class="column"><LoadFailure :reason="error" @retry="load" /></div>
  <DiffPane v-else-if="diff" :change="diff" />
  <TranscriptView v-else-if="surroundings" :feed :surroundings />
</template>
