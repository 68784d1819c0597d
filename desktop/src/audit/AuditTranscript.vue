<!-- Any user's stored transcript, for an admin to read. It is not live. -->
<script setup lang="ts">
import { ArrowLeft, X } from '@lucide/vue'
import { shallowRef } from 'vue'
import LoadFailure from '../controls/LoadFailure.vue'
import DiffPane from '../diffs/DiffPane.vue'
import { t } from '../locales'
import { reasonOf } from '../server/rest'
import PageHeader from '../shell/PageHeader.vue'
import { go, hrefOf } from '../shell/route'
import { Feed } from '../transcript/feed'
import type { ChangedFile } from '../transcript/rows'
import type { Surroundings } from '../transcript/surroundings'
import TranscriptView from '../transcript/TranscriptView.vue'
import { rows } from './executions'

const props = defineProps<{ id: number }>()
const feed = new Feed(`/audit/sessions/${props.id}/messages`)
const diff = shallowRef<ChangedFile>()
const error = shallowRef('')

const surroundings: Surroundings = {
  sessionId: props.id,
  speaker: rows.value?.some(({ childSessionId }) => childSessionId === props.id) ? 'parent' : 'user',
  executions: () => rows.value?.filter(({ parentSessionId }) => parentSessionId === props.id) ?? [],
  openChild: (id) => go({ page: 'audit', id }),
  openDiff: (_, file) => (diff.value = file),
}

function load(): void {
  error.value = ''
  feed.loadStored().catch((failure: unknown) => (error.value = reasonOf(failure)))
}
load()
</script>

<template>
  <PageHeader :title="t('audit.transcript', { id })">
    <button v-if="diff" type="button" class="button small" @click="diff = undefined">
      <X />{{ t('audit.closeDiff') }}
    </button>
    <a class="button small" :href="hrefOf({ page: 'audit' })"><ArrowLeft />{{ t('audit.title') }}</a>
  </PageHeader>
  <div v-if="error" class="column"><LoadFailure :reason="error" @retry="load" /></div>
  <DiffPane v-else-if="diff" :file="diff" />
  <TranscriptView v-else :feed :surroundings />
</template>
