<!-- An image that the server has stored. It is fetched here, since an image element cannot send the token. -->
<script setup lang="ts">
import { ref, shallowRef } from 'vue'
import { t } from '../locales'
import { getBlob } from '../server/rest'
import ImageThumbnail from './ImageThumbnail.vue'

const props = defineProps<{ path: string; name: string }>()
const image = shallowRef<Blob>()
const failed = ref(false)

async function load(): Promise<void> {
  failed.value = false
  image.value = await getBlob(props.path).catch(() => undefined)
  failed.value = !image.value
}
void load()
</script>

<template>
  <button v-if="failed" type="button" class="button small" @click="load">{{ t('images.notLoaded') }}</button>
  <ImageThumbnail v-else :image :name />
</template>
