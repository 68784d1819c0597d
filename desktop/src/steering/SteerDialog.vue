<!-- Says what an action will do to which files, takes the user's words for it, and then says what it did. -->
<script setup lang="ts">
import { computed, ref, shallowRef } from 'vue'
import MessageBox from '../controls/MessageBox.vue'
import ModalDialog from '../controls/ModalDialog.vue'
import { t } from '../locales'
import { actionsDone, type Paths } from '../review/changes'
import { reasonOf } from '../server/rest'
import type { Rewound } from '../server/wire'
import { takesWords } from './actions'
import type { Offer } from './offer'
import PathList from './PathList.vue'
import RewoundFiles from './RewoundFiles.vue'

const props = defineProps<{ offer: Offer }>()
const emit = defineEmits<{ close: [] }>()
const { action, subject } = props.offer

const words = ref(props.offer.words ?? '')
const files = shallowRef<Paths>()
const outcome = shallowRef<Partial<Rewound>>()
const busy = ref(false)
const error = ref('')

const title = computed(() => (subject ? `${t(`steer.${action}`)} · ${subject}` : t(`steer.${action}`)))
const ready = computed(() => !busy.value && (!takesWords(action) || words.value.trim() !== ''))
const keepsFiles = ['hint', 'correct', 'followUp', 'stop'].includes(action)

props.offer.files?.().then(
  (found) => (files.value = found),
  (failure: unknown) => (error.value = t('steer.filesUnknown', { reason: reasonOf(failure) })),
)

async function confirm(): Promise<void> {
  if (!ready.value) return
  busy.value = true
  try {
    const reply = await props.offer.carryOut(words.value.trim())
    props.offer.onDone?.()
    actionsDone.value++
    if (reply.rewound) outcome.value = reply
    else emit('close')
  } catch (failure) {
    error.value = reasonOf(failure)
  }
  busy.value = false
}
</script>

<template>
  <ModalDialog :title @close="emit('close')">
    <template v-if="outcome">
      <RewoundFiles :outcome :redone="action === 'redo' || action === 'redoLast'" role="status" />
      <div class="line end">
        <button type="button" class="button primary" @click="emit('close')">{{ t('action.done') }}</button>
      </div>
    </template>
    <form v-else class="stack" @submit.prevent="confirm">
      <p class="muted">{{ t(`effect.${action}`) }}</p>
      <MessageBox
        v-if="takesWords(action)"
        v-model="words"
        :label="t('steer.words')"
        :placeholder="t('steer.words')"
        tall
      />
      <PathList
        v-if="files?.total"
        :heading="t(keepsFiles ? 'steer.filesKept' : 'steer.files', { n: files.total })"
        :files="files.paths.map((path) => ({ path }))"
        :left-out="files.total - files.paths.length"
      />
      <p v-else-if="offer.files && !error" class="meta">{{ t(files ? 'steer.noFiles' : 'action.loading') }}</p>
      <p v-if="error" class="bad plain" role="alert">{{ error }}</p>
      <div class="line end">
        <button type="button" class="button" @click="emit('close')">{{ t('action.cancel') }}</button>
        <button type="submit" class="button" :class="action === 'discard' ? 'danger' : 'primary'" :disabled="!ready">
          {{ t(`steer.${action}`) }}
        </button>
      </div>
    </form>
  </ModalDialog>
</template>
