import cc.mallet.pipe.Noop;
import cc.mallet.topics.PolylingualTopicModel;
import cc.mallet.types.*;
import java.io.*;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.nio.file.*;

/** MALLET's polylingual model, with the arguments and the files of race_programs.py. */
public class MalletRace extends PolylingualTopicModel {
    MalletRace(int topics) {
        super(topics, 0.1 * topics);
        setTopicDisplay(0, 0);
        setOptimizeInterval(10);
    }

    public static void main(String[] arguments) throws IOException {
        MalletRace model = new MalletRace(Integer.parseInt(arguments[2]));
        model.addInstances(languages(Path.of(arguments[0])));
        double seconds = 0;
        for (int point = 3; point < arguments.length; point++) {
            while (seconds < Double.parseDouble(arguments[point])) {
                long started = System.nanoTime();
                model.estimate(0); // one sweep
                seconds += (System.nanoTime() - started) / 1e9;
            }
            model.save(Path.of(arguments[1], seconds + "_" + model.iterationsSoFar));
        }
    }

    static InstanceList[] languages(Path file) throws IOException {
        IntBuffer numbers = ByteBuffer.wrap(Files.readAllBytes(file)).asIntBuffer();
        InstanceList[] languages = new InstanceList[numbers.get()];
        for (int language = 0; language < languages.length; language++) {
            Alphabet words = new Alphabet();
            for (int word = 0, size = numbers.get(); word < size; word++) {
                words.lookupIndex(word);
            }
            languages[language] = new InstanceList(new Noop(words, null));
        }
        while (numbers.hasRemaining()) {
            for (InstanceList sides : languages) {
                int[] tokens = new int[numbers.get()];
                numbers.get(tokens);
                FeatureSequence side = new FeatureSequence(sides.getDataAlphabet(), tokens);
                sides.add(new Instance(side, null, sides.size(), null));
            }
        }
        return languages;
    }

    void save(Path file) throws IOException {
        try (var out = new DataOutputStream(new BufferedOutputStream(Files.newOutputStream(file)))) {
            for (double prior : alpha) {
                out.writeFloat((float) prior);
            }
            for (int language = 0; language < betas.length; language++) {
                for (int[] cells : languageTypeTopicCounts[language]) {
                    int[] counts = new int[numTopics];
                    for (int cell : cells) {
                        counts[cell & topicMask] += cell >> topicBits;
                    }
                    for (int count : counts) {
                        out.writeFloat((float) (count + betas[language]));
                    }
                }
            }
        }
    }
}
